"""Who is in the data: a few counts from which any group's size can be estimated."""
