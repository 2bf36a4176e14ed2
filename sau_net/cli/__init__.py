"""The `sau-net` command."""

from cellcore.cli import new_app
from sau_net.cli.check import check
from sau_net.cli.count import count
from sau_net.cli.models import adapt, export
from sau_net.cli.train import evaluate, train
from sau_net.cli.view import view

app = new_app("Count cells in microscope images, learning from one dot per cell.")
for command in (count, view, train, evaluate, check, adapt, export):
    app.command()(command)
