"""Speed, side by side with other tools. Run: python -m tests.benchmark"""
