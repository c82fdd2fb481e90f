"""`grangerd run`."""

from monitor.cli.daemon_options import ConfigFile


def run(config: ConfigFile) -> None:
    """Run the daemon. SIGHUP reloads the settings; SIGTERM or Ctrl-C stops it.

    Example: grangerd run --config /etc/grangerd/grangerd.toml
    """
    from monitor.config import Config, load_config
    from monitor.daemon.process import leave, serve

    def read() -> Config:
        return load_config(config, to_run=True)

    serve(read(), reread=read)
    leave()
