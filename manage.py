#!/usr/bin/env python
from adr_site.cli import main

if __name__ == "__main__":
    main()
