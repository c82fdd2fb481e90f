"""`python -m monitor` is the `grangerd` command."""

from monitor.cli.main import main

main()
