"""Make the network that a recipe names."""

from pathlib import Path

from harken.errors import UsageError
from harken.model.manifest import Geometry
from harken.model.pretrained.download import RESNET18, WebFile
from harken.training.networks.architectures.classifier import Classifier, ImageInput
from harken.training.networks.architectures.compact import Compact
from harken.training.networks.architectures.recurrent import Recurrent
from harken.training.networks.architectures.resnet import ResNet
from harken.training.networks.architectures.stack import Stack
from harken.training.networks.architectures.unsupervised import Unsupervised
from harken.training.recipes.geometry import is_slow
from harken.training.recipes.schema import Recipe

_SLOW_MEMBERS = 4


def build_network(recipe: Recipe, geometry: Geometry, classes: int) -> Classifier:
    """Build a network on the CPU, and load any pretrained weights."""
    front_end, settings = geometry.front_end, recipe.network
    image_input = ImageInput(geometry.window_frames, front_end.bands, front_end.hop_s, recipe.front_end)
    match settings.kind:
        case "compact":
            members = settings.members or (_SLOW_MEMBERS if is_slow(front_end.hop_s) else 1)
            return Compact(
                window_frames=image_input.frames,
                bands=image_input.bands,
                classes=classes,
                width=settings.width,
                members=members,
                image_input=image_input,
            )
        case "stack":
            return Stack(image_input, classes, settings)
        case "kmeans":
            return Unsupervised(image_input, classes, settings)
        case "crnn":
            return Recurrent(image_input, classes, settings)
    network = ResNet(image_input, classes, settings)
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
    """Describe the licence of a model that is made by this recipe."""
    weights = recipe.network.weights if recipe.network.kind == "resnet" else ""
    if weights == "imagenet":
        return f"That of the training audio, and Apache-2.0 for the weights of {RESNET18.repository}."
    if weights:
        return "That of the training audio, and that of the pretrained weights that the recipe names."
    return "That of the training audio. No pretrained weights were used."
