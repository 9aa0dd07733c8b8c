from tfhpc.lesson import copies

lesson_files = copies.shipped


def read(root, top):  # type: ignore[no-untyped-def]
    return copies.read(top, root=root).items()
