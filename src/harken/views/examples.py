"""Turn a clip into the parts of an `Example` on a page."""

from harken.views.clip import Clip
from harken.views.page import data_url, number


def clip_urls(clip: Clip, width: int = 480, height: int = 240) -> tuple[str, str]:
    """Return the clip's spectrogram and its sound, each as a data URL."""
    return data_url(clip.picture(width, height), "image/jpeg"), data_url(clip.sound("MP3"), "audio/mpeg")


def describe_clip(clip: Clip) -> str:
    """Describe the clip's length and band, and its playback speed if that is not the true one."""
    extent = f"{clip.end_s - clip.start_s:.3g} s, {number(clip.low_hz)}–{number(clip.high_hz)} Hz"
    return extent + f", played at {clip.speed:g}×" * (clip.speed != 1)
