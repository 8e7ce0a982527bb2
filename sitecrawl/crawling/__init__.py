"""What to fetch, in which order, and what each answer means. Shared by both spiders."""
