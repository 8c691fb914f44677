"""A ChatGPT export as candidate tasks, starting from `export.read_export`. No Django here."""
