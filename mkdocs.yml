site_name: unswayed
site_description: Online learning when someone corrupts the feedback
strict: true
use_directory_urls: false
hooks: [docs/hooks.py]

theme:
  name: readthedocs
  highlightjs: false  # it would load from another host

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/hooks.py:ComponentsAreDataclasses]
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            merge_init_into_class: true
            separate_signature: true
            show_labels: false
            show_root_toc_entry: false
            show_source: false

nav:
  - Home: README.md
  - docs/tutorial.md
  - Guides:
      - docs/choosing.md
      - docs/fraud.md
      - docs/audit.md
      - docs/logs.md
      - docs/evaluating.md
      - docs/serving.md
      - docs/service.md
  - Research:
      - docs/bandits.md
      - docs/contextual.md
      - docs/routing.md
      - docs/episodic.md
      - docs/block.md
      - docs/experiments.md
      - docs/extending.md
  - Algorithms:
      - docs/algorithms/exprb.md
      - docs/algorithms/learners.md
      - docs/algorithms/attackers.md
      - docs/algorithms/episodic.md
      - docs/algorithms/regret-bound.md
      - docs/algorithms/block.md
  - Papers reproduced:
      - docs/papers/exprb.md
      - docs/papers/crmvp.md
      - docs/papers/block.md
  - Benchmarks:
      - docs/benchmarks/README.md
      - docs/benchmarks/exprb.md
      - docs/benchmarks/learners.md
      - docs/benchmarks/width.md
      - docs/benchmarks/extending.md
      - docs/benchmarks/online.md
      - docs/benchmarks/audit.md
      - docs/benchmarks/logs.md
      - docs/benchmarks/episodic.md
      - docs/benchmarks/block.md
      - docs/benchmarks/experiments.md
  - Reference:
      - docs/reference/bandits.md
      - docs/reference/contextual.md
      - docs/reference/episodic.md
      - docs/reference/block.md
      - docs/reference/online.md
      - docs/reference/audit.md
      - docs/reference/offpolicy.md
      - docs/reference/experiments.md
  - docs/glossary.md
  - Project:
      - docs/formats.md
      - CHANGELOG.md
      - docs/architecture.md
