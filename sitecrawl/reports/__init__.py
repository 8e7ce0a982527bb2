"""What is told of runs: progress, the verdict, the summary, the outcome file, reports, status and history."""
