"""The API reference: a page for each package, from the public names and their docstrings."""

import re
from collections import defaultdict

import griffe
from latex2mathml.converter import convert
from mkdocs.structure.files import File

import likelier

_TITLES = {
    "assess": "Assessment",
    "cluster": "k-means",
    "core": "Tables, settings and uncertainty",
    "density": "Densities",
    "families": "Densities",
    "graphical": "Networks",
    "io": "Saving",
    "kernel_methods": "Kernels",
    "kernels": "Kernels",
    "linear": "Linear models",
    "neighbors": "Neighbours",
    "neural": "Neural networks",
    "recipe": "Recipe",
    "report": "Plots",
    "representation": "Representations",
    "svm": "Support vector machines",
    "tree": "Decision trees",
}


def _pages():
    pages = defaultdict(list)
    for name in likelier.__all__:
        found = getattr(likelier, name)
        members = [getattr(found, each) for each in getattr(found, "__all__", ())] or [found]
        for member in members:
            path = f"{member.__module__}.{member.__name__}"
            pages[_TITLES[path.split(".")[1]]].append(path)
    return dict(sorted(pages.items(), key=lambda page: page[0].lower()))


def _address(title):
    return f"reference/{re.sub(r'[^a-z]+', '-', title.lower())}.md"


def on_config(config):
    config.nav.append({"Reference": [{title: _address(title)} for title in _pages()]})


def on_files(files, config):
    for title, paths in _pages().items():
        text = "\n\n".join([f"# {title}", *(f"::: {path}" for path in paths)])
        files.append(File.generated(config, _address(title), content=text))


class Formulas(griffe.Extension):
    """Docstrings have reStructuredText's formulas, which editors show. Browsers need MathML."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            text = re.sub(r":math:`([^`]+)`", _inline, obj.docstring.value)
            obj.docstring.value = re.sub(r"\.\. math::((?:.+\n?)+)", _block, text)


def _inline(match):
    return convert(match[1])


def _block(match):
    return convert(match[1], display="block") + "\n"
