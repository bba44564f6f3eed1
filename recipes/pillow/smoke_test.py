"""Each bundled codec writes an image and reads it back."""

import io

from PIL import Image, features

for kind in ("JPEG", "JPEG2000", "PNG", "TIFF", "WEBP"):
    file = io.BytesIO()
    Image.new("RGB", (16, 16), (200, 0, 0)).save(file, kind)
    red, green, _ = Image.open(file).convert("RGB").getpixel((8, 8))
    assert red > 180 > 20 > green, kind
assert {"freetype2", "littlecms2", "libtiff"} <= set(features.get_supported())
