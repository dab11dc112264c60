"""The workbench: its page, the function that answers the page, and the two ways to run them."""
