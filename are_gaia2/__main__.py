"""`python -m are_gaia2` installs ARE ahead of its first use."""

import sys

from are_gaia2.errors import Gaia2Error
from are_gaia2.install import install

if __name__ == "__main__":
    try:
        print(f"ARE is ready in {install(progress=print)}")
    except Gaia2Error as error:
        sys.exit(str(error))
