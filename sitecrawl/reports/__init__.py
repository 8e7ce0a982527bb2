"""What a person sees: progress, the closing summary and the HTML report."""
