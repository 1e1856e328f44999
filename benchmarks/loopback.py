"""torchrun, listening on loopback alone: python -m benchmarks.loopback --nproc-per-node 2 -m sealegs train ...

Its store listens on every interface, whatever address it is given. But it shares one that is already there.
"""

import os
import socket
import sys

from torch.distributed import TCPStore, run

HOST = "127.0.0.1"

if __name__ == "__main__":
    listener = socket.create_server((HOST, 0))
    port, os.environ["GLOO_SOCKET_IFNAME"] = listener.getsockname()[1], "lo"
    store = TCPStore(HOST, port, 1, is_master=True, multi_tenant=True, master_listen_fd=listener.detach())
    run.main(["--master-addr", HOST, "--master-port", str(port), "--local-addr", HOST, *sys.argv[1:]])
