"""The command `cameo`."""

import ctypes as c
import os
import signal
import sys

from ._library import counted, library


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    library.cameo_tool_main.restype = c.c_uint8
    arguments, count = counted(c.c_char_p, map(os.fsencode, ["cameo", *sys.argv[1:]]))
    sys.exit(library.cameo_tool_main(arguments, c.c_size_t(count)))


if __name__ == "__main__":
    main()
