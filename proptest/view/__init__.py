"""The page that shows what a pipeline did."""
