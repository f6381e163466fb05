"""Make the network that a recipe names."""

from pathlib import Path

from harken.errors import UsageError
from harken.model.manifest import Geometry
from harken.model.pretrained.download import RESNET18, WebFile
from harken.training.networks.architectures.classifier import Classifier, Sight
from harken.training.networks.architectures.compact import Compact
from harken.training.networks.architectures.recurrent import Recurrent
from harken.training.networks.architectures.resnet import ResNet
from harken.training.networks.architectures.stack import Stack
from harken.training.networks.architectures.unsupervised import Unsupervised
from harken.training.recipes.geometry import is_slow
from harken.training.recipes.schema import Recipe

_SLOW_MEMBERS = 4


def build_network(recipe: Recipe, geometry: Geometry, classes: int) -> Classifier:
    """A new network on the CPU, with any pretrained weights in place."""
    front_end, settings = geometry.front_end, recipe.network
    sight = Sight(geometry.window_frames, front_end.bands, front_end.hop_s, recipe.front_end)
    match settings.kind:
        case "compact":
            members = settings.members or (_SLOW_MEMBERS if is_slow(front_end.hop_s) else 1)
            return Compact(
                window_frames=sight.frames,
                bands=sight.bands,
                classes=classes,
                width=settings.width,
                members=members,
                sight=sight,
            )
        case "stack":
            return Stack(sight, classes, settings)
        case "kmeans":
            return Unsupervised(sight, classes, settings)
        case "crnn":
            return Recurrent(sight, classes, settings)
    network = ResNet(sight, classes, settings)
    if settings.weights:
        network.bodies.load_weights(_weights_file(settings.weights))
    return network


def _weights_file(source: str) -> Path:
    if source == "imagenet":
        return RESNET18.fetch()
    if source.startswith(("https://", "http://")):
        return WebFile(source).fetch()
    if not (path := Path(source).expanduser()).is_file():
        raise UsageError(f'There is no file {source}. Set network.weights to a file, a URL or "imagenet".')
    return path


def licence(recipe: Recipe) -> str:
    """The terms that a model made by this recipe comes under."""
    weights = recipe.network.weights if recipe.network.kind == "resnet" else ""
    if weights == "imagenet":
        return f"That of the training audio, and Apache-2.0 for the weights of {RESNET18.repository}."
    if weights:
        return "That of the training audio, and that of the pretrained weights that the recipe names."
    return "That of the training audio. No pretrained weights were used."
