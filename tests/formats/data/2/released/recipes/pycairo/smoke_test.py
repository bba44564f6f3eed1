import io

import cairo

surface = cairo.ImageSurface(cairo.FORMAT_ARGB32, 4, 4)
context = cairo.Context(surface)
context.set_source_rgb(1, 0, 0)
context.rectangle(0, 0, 2, 4)
context.fill()
surface.write_to_png(png := io.BytesIO())
png.seek(0)
pixels = cairo.ImageSurface.create_from_png(png).get_data().cast("I")
assert list(pixels[:4]) == [0xFFFF0000, 0xFFFF0000, 0, 0]
