import argparse
from importlib import import_module

from benchmarks.harness import describe_machine

FAMILIES = (
    "svm",
    "kernels",
    "linear",
    "neighbors",
    "kmeans",
    "kde",
    "density",
    "trees",
    "gradient",
    "inference",
    "approximate",
    "structure",
    "representation",
    "workflow",
    "scale",
    "sweep",
    "startup",
)


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="Time likelier and its peers."
    )
    parser.add_argument("family", nargs="?", choices=FAMILIES, help="by default, all of them")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="workloads whose name has this text"
    )
    arguments = parser.parse_args()
    print(describe_machine())
    for family in [arguments.family] if arguments.family else FAMILIES:
        import_module(f"benchmarks.{family}").run(arguments.only)


if __name__ == "__main__":
    main()
