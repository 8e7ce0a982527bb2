{#
  A static server ignores a query, so the page that it sends must look at it.
  `dispatcher` in views/exports/hosted_extras.py describes the values.
#}
((pages, searchNames, searchPage, notFoundPage, standsAlone, wasAProgram, repeats) => {
  const here = document.currentScript.src;
  const goTo = (address) => location.replace(new URL(address.includes("#") ? address : address + location.hash, here));

  const ignored = new RegExp(`^(?:utm_.*|\\w*clid=.*|${repeats})$`);
  const meaningful = (pairs) => pairs.filter((pair) => !ignored.test(pair.join("=")));
  const keyOf = (pairs) => JSON.stringify(meaningful(pairs).sort());

  const asked = meaningful([...new URLSearchParams(location.search)]);
  const askedKey = keyOf(asked);
  const query = new URLSearchParams(asked);

  const page = asked.length > 0 && pages.find(([pairs]) => keyOf(pairs) === askedKey);
  const isSearch = searchNames.some((name) => query.get(name));
  const hasKnownName = pages.some(([pairs]) => pairs.some(([name]) => query.has(name)));
  const choseAnotherPage = repeats || wasAProgram ? asked.length > 0 : hasKnownName;

  if (page) goTo(page[1]);
  else if (searchPage && isSearch) goTo(searchPage + location.search);
  else if (!standsAlone || choseAnotherPage) goTo(notFoundPage);
})(
  {{ pages|tojson }},
  {{ search_names|tojson }},
  {{ search_page|tojson }},
  {{ not_found_page|tojson }},
  {{ stands_alone|tojson }},
  {{ was_a_program|tojson }},
  {{ repeats|tojson }}
);
