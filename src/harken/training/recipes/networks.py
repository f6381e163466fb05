"""The networks that a recipe can name, each with its own settings."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from harken.training.recipes.section import Fraction, Section

Width = Annotated[int, Field(ge=4, le=256)]
Units = Annotated[int, Field(ge=1, le=4096)]
Size = Annotated[int, Field(ge=1, le=31)]


class _Network(Section):
    timed: ClassVar[bool] = False
    """Whether it scores each slot of a window, and not only the whole."""

    quantise: bool = True
    """Use 8-bit convolutions if held-out loss rises by under 2%, or by no more than sampling error"""


class CompactNetwork(_Network):
    """A small residual network that scores each moment of a window."""

    timed: ClassVar[bool] = True

    kind: Literal["compact"] = "compact"
    width: Annotated[int, Field(ge=4, le=128)] = 16
    """Filters in the first layer"""
    members: Annotated[int, Field(ge=1, le=16)] | None = None
    """Networks that share the steps, and whose scores are averaged. From the data, 4 for deep sounds"""


class Layer(Section):
    filters: Units
    kernel: tuple[Size, Size] | None = None
    stride: tuple[Size, Size] = (1, 1)
    pool: bool = False
    dropout: Fraction = 0.0


class StackNetwork(_Network):
    """A stack of convolutions under one dense layer."""

    kind: Literal["stack"] = "stack"
    layers: Annotated[list[Layer], Field(min_length=1, max_length=32)]
    """Each has filters, and may have kernel, stride, pool (2 x 2) and dropout"""
    kernel: tuple[Size, Size] = (3, 3)
    """[frames, rows], for layers that give none"""
    width: Width | None = None
    """Scale every layer's filters, so that the first has this many"""
    norm: Literal["none", "before", "after"] = "after"
    """Whether batch normalisation comes before or after each convolution"""
    dense: Units = 128
    """Units in the dense layer"""
    dropout: Fraction = 0.0
    """Before and after the dense layer"""
    start: Literal["uniform", "glorot"] = "uniform"
    """How the weights are initialised"""


class ResNetNetwork(_Network):
    """ResNet, new or pretrained."""

    kind: Literal["resnet"] = "resnet"
    depth: Literal[18, 34] = 18
    """Layers"""
    width: Width = 64
    """Filters in the first layer. Published weights need 64"""
    weights: str = ""
    """Nothing, "imagenet" for ResNet-18 from the hub, or the path or URL of a safetensors file"""
    frozen: bool = False
    """Leave the pretrained layers as they are"""
    pool: Literal["last", "stages"] = "last"
    """Classify by the last stage's mean, or by the mean and maximum of all four"""

    @model_validator(mode="after")
    def _frozen_needs_weights(self) -> Self:
        if self.frozen and not self.weights:
            raise ValueError("a frozen network needs weights")
        return self


class KMeansNetwork(_Network):
    """Two frozen layers of filters found by K-means, under one dense layer."""

    kind: Literal["kmeans"] = "kmeans"
    link: Literal["energy", "random", "bottleneck"] = "energy"
    """What the second layer reads: groups of correlated or random maps, or a 1 x 1 reduction"""
    filters: Literal["kmeans", "random"] = "kmeans"
    """Random filters are the control"""
    patches: Literal["balanced", "unlabelled"] = "balanced"
    """Take patches from each class equally, or from anywhere in the training audio"""
    first: Annotated[int, Field(ge=16, le=1024)] = 256
    """Filters in the first layer"""
    kernel: Annotated[int, Field(ge=3, le=11)] = 7
    """The side of each of them"""
    maps: Annotated[int, Field(ge=1, le=16)] = 8
    """Maps in each group, or out of the reduction"""
    groups: Annotated[int, Field(ge=1, le=128)] = 32
    """Groups, which all share the second layer's filters. The reduction is one group"""
    second: Annotated[int, Field(ge=2, le=1024)] = 16
    """Filters in the second layer"""
    dense: Units = 200
    """Units in the dense layer"""
    dropout: Fraction = 0.5
    """Before and after the dense layer"""


class RecurrentNetwork(_Network):
    """Convolutions, then a recurrent layer in each direction that scores each moment of a window."""

    timed: ClassVar[bool] = True

    kind: Literal["crnn"] = "crnn"
    width: Width = 16
    """Filters in the first layer"""
    hidden: Annotated[int, Field(ge=4, le=1024)] = 64
    """Recurrent units in each direction"""
    dropout: Fraction = 0.3
    """Before and after the recurrent layer"""


def _kind(value: Any) -> str:
    return str(value.get("kind", "compact") if isinstance(value, dict) else getattr(value, "kind", ""))


AnyNetwork = Annotated[
    Annotated[CompactNetwork, Tag("compact")]
    | Annotated[StackNetwork, Tag("stack")]
    | Annotated[ResNetNetwork, Tag("resnet")]
    | Annotated[KMeansNetwork, Tag("kmeans")]
    | Annotated[RecurrentNetwork, Tag("crnn")],
    Discriminator(
        _kind,
        custom_error_type="kind",
        custom_error_message="its kind should be compact, stack, resnet, kmeans or crnn",
    ),
]
