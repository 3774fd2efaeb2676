"""`python -m likelier` is the `likelier` command."""

from likelier.cli import main

if __name__ == "__main__":
    main()
