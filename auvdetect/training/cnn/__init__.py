"""Teaching the shape filters. They see simulated pictures only, so no real frame leaks into them."""
