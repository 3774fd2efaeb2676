site_name: likelier
site_dir: build/site
strict: true
use_directory_urls: false
exclude_docs: |
  _site/
  *.py
hooks: [docs/_site/hooks.py]
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: {noclasses: true}
  - toc: {permalink: true, toc_depth: 2}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            extensions: [docs/_site/hooks.py:Formulas]
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            filters: ["!^_"]
nav:
  - index.md
  - Tasks:
      - command-line.md
      - compare.md
      - assessment.md
      - linear.md
      - svm.md
      - kernels.md
      - neighbors.md
      - trees.md
      - recipe.md
      - densities.md
      - mixtures.md
      - kmeans.md
      - representation.md
      - networks.md
      - network-learning.md
      - scale.md
  - Every model: [tables.md, saving.md, network-files.md, threads.md, limits.md]
  - Switching: [scikit-learn.md, statsmodels.md, pgmpy.md]
  - The project: [benchmarks.md, architecture.md]
