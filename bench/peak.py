"""Run a command, and then print the peak resident bytes of its largest process.

Linux starts a child's count at the size of its parent, so the parent has to be smaller than what it measures.
"""

import os
import sys

if __name__ == "__main__":
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(usage.ru_maxrss << 10)
    sys.exit(os.waitstatus_to_exitcode(status))
