"""Judging what a site answers. A guess may order the queue, and no more.

1. Content is a page that adds anything for a reader: words, numbers, a picture, a frame, a file, a script's
   data or a mail address. These add nothing: what a page repeats of its own address; a clock or a token, once
   a second visit has shown that it changes; known lines in another order; and counts on a list of known rows.
2. Every address that a content page links to is requested, unless it is a tool of known software or the same
   as another. So is each one in a sitemap, in `urls`, or already in the copy.
3. Links that only empty pages have get a number of tries.
4. Two addresses are one only after a comparison. A name, a look or a mark such as nofollow merges nothing.
"""
