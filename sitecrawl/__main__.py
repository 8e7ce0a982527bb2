"""python -m sitecrawl"""

from sitecrawl.cli import main

main()
