"""A drawing under bad light and noise, beside what Otsu's threshold and the network make of it."""

from PIL import Image, ImageDraw, ImageFont

from firstspike.api import segment
from firstspike.scores import f_measure
from firstspike.studies.baselines import otsu
from firstspike.studies.pictures import drawing, with_noise


def demo_picture() -> tuple[Image.Image, dict[str, float]]:
    """The three panels, and the F-measure of both masks."""
    clean, truth = drawing()
    image, (height, width) = with_noise(clean, 0.05, 0.02), truth.shape
    masks = {"Otsu": otsu(image), "firstspike": segment(image)}
    scores = {name: f_measure(~mask, truth) for name, mask in masks.items()}
    panels = {"A noisy drawing": image} | {
        f"{name}, F-measure {scores[name]:.0f}": mask for name, mask in masks.items()
    }
    gap, heading = 12, 44
    picture = Image.new("L", (len(panels) * (width + gap) + gap, height + heading + gap), 255)
    for index, (title, pixels) in enumerate(panels.items()):
        left = gap + index * (width + gap)
        picture.paste(Image.fromarray(pixels), (left, heading))
        ImageDraw.Draw(picture).text((left, 8), title, 0, ImageFont.load_default(24))
    return picture, scores
