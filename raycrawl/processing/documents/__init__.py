"""The built-in readers of documents: PDF, plain text and Markdown. They run in the plug-in process."""
