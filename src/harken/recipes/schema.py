"""What a recipe may say. A front-end setting that is left out is taken from the data."""

from typing import Annotated, Literal, Self

from pydantic import Field

from harken.model.manifest import Strict

Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(gt=0)]


class FrontEnd(Strict):
    sample_rate: Annotated[int, Field(ge=200, le=768_000)] | None = None
    low_hz: Amount | None = None
    high_hz: Annotated[float, Field(ge=20, le=384_000)] | None = None
    window_s: Annotated[float, Field(ge=0.01, le=600)] | None = None
    frame_s: Annotated[float, Field(ge=0.0001, le=10)] | None = None
    bands: Annotated[int, Field(ge=16, le=256, multiple_of=16)] | None = None
    overlap: Annotated[float, Field(ge=0, le=0.9)] | None = None


class Network(Strict):
    width: Annotated[int, Field(ge=4, le=128)] = 16
    members: Annotated[int, Field(ge=1, le=16)] | None = None
    quantise: bool = True


class Augmentation(Strict):
    strength: Share | None = None
    stretch: Share = 0.28
    shift_bands: Amount = 3.5
    equaliser_db: Amount | None = None
    mix: Share = 0.9
    mask: Share = 0.15
    noise: Annotated[float, Field(ge=0, lt=1)] = 0.1

    def for_data(self, *, per_class: float, background: bool) -> Self:
        """Settle what was left open. Few examples need strong changes, while many are only blurred by them.

        Strong colouring stops a network from telling calls from background by the site's noise.
        """
        equaliser_db = (3.5 if background else 1.0) if self.equaliser_db is None else self.equaliser_db
        strength = self.strength
        if strength is None:
            strength = min(1, max(0.7, (100 / per_class) ** 0.4))
        scaled = {name: getattr(self, name) * strength for name in ("stretch", "shift_bands", "mix", "mask")}
        return self.model_copy(update={"strength": 1.0, "equaliser_db": equaliser_db, **scaled})


class Schedule(Strict):
    batch: Annotated[int, Field(ge=4, le=4096)] | None = None
    optimiser: Literal["muon", "adamw", "sgd", "nesterov", "rmsprop"] = "muon"
    learning_rate: Positive = 0.01
    pretrained_rate: Positive | None = None
    momentum: Annotated[float, Field(gt=0, lt=1)] = 0.9
    decay: Literal["linear", "step", "none"] = "linear"
    decay_factor: Annotated[float, Field(gt=0, le=1)] = 0.7
    decay_epochs: Count = 10
    weight_decay: Amount = 0.2
    epochs: Count = 240
    min_steps: Count = 400
    max_steps: Count = 4800
    patience: Count = 4
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    refit_below: Annotated[int, Field(ge=0)] = 200


class Recipe(Strict):
    name: str = "custom"
    front_end: FrontEnd = FrontEnd()
    network: Network = Network()
    augmentation: Augmentation = Augmentation()
    schedule: Schedule = Schedule()
