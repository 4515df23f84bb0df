"""`--serve`: the page, its event streams, and answers for monitors."""
