"""The `mil-net` command."""

from cellcore.cli import new_app
from mil_net.cli.grade import grade
from mil_net.cli.outline import outline
from mil_net.cli.train import evaluate, export, train

app = new_app("Measure colonies in microscope images, and grade them, learning from one label per image.")
for command in (outline, train, grade, evaluate, export):
    app.command()(command)
