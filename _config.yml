# Read by `tfhpc build`, which first adds the starters, the stored outputs and the site's values.
title: TensorFlow on HPC
author: The TensorFlow on HPC contributors
copyright: "2026"
only_build_toc_files: true

execute:
  execute_notebooks: "off"  # outputs come from solutions/

parse:
  myst_enable_extensions: [colon_fence, deflist]

sphinx:
  extra_extensions:
    - sphinx_exercise
    - tfhpc.book.downloads
    - tfhpc.book.extension
    - tfhpc.book.listings
    - tfhpc.book.search
    - tfhpc.book.slides
    - tfhpc.book.interactive.forms
    - tfhpc.book.interactive.playgrounds
    - tfhpc.book.interactive.tools
  config:
    language: en
    smartquotes: false  # it would turn --option into a dash, and change a workshop's own texts
    highlight_language: text
    myst_heading_anchors: 3
    myst_update_mathjax: false
    togglebutton_selector: .toggle  # tfhpc.book.extension folds the boxes
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    copybutton_prompt_text: "$ "  # of a transcript, only the commands are copied
    copybutton_copy_empty_lines: false
    copybutton_line_continuation_character: \
    html_title: TensorFlow on HPC
    html_context: {default_mode: auto}
    html_copy_source: false
    html_show_sourcelink: false
    html_favicon: _static/favicon.svg
    html_theme_options:
      extra_footer: >-
        The lesson is licensed under <a href="https://creativecommons.org/licenses/by/4.0/">CC BY 4.0</a>,
        and its code under the MIT licence.
      use_download_button: false  # it would hand out the answers; each episode links its notebook
      navbar_persistent: []  # the sidebar has a search button already
      use_fullscreen_button: false
      home_page_in_toc: true
      max_navbar_depth: 1  # the sidebar lists only pages, and finding their sections is slow
      navigation_with_keys: false
      pygments_light_style: a11y-high-contrast-light
      pygments_dark_style: a11y-high-contrast-dark
