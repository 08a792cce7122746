"""Reports on a reconcile: `gather` reads the steps' results into the `model`, which `page` shows as HTML."""
