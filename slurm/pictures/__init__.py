"""Reading images, and building and judging a classifier of them (Episodes 6 and 15).

Start reading at `folders.scan`, which turns a folder into labelled splits, and at `images.read`,
which turns one file into pixels. Those two, and all that they import, work without tfhpc,
because `tfhpc new --template images` copies them into a project.
"""
