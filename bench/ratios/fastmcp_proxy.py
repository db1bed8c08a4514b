"""The peer of the stdio gateway: a `fastmcp` proxy, with no policy, to the command it is given."""

import sys
from importlib import import_module

if __name__ == "__main__":
    # By name, since only the benchmark installs it and the type checker runs without it.
    server = import_module("fastmcp.server")
    transport = import_module("fastmcp.client.transports").StdioTransport(sys.argv[1], sys.argv[2:])
    server.create_proxy(transport).run(show_banner=False, log_level="ERROR")
