// A square window that slides over images stored as [batch][height][width][channels].
#pragma once

// No tensor has 2^31 elements or more, so an int can index any of them.
struct Shape {
    int height, width, channels, filters;
    int size, stride, padding;
    int out_height, out_width, pixels; // `pixels` counts the outputs of the whole batch
};

// Where the window lies for one output pixel. Its corner may be in the padding.
struct Window {
    int top, left;
    unsigned corner; // the index of its first channel, which wraps round if it is before the start

    __device__ Window()
    {
    }

    __device__ Window(const Shape &s, unsigned pixel)
    {
        const unsigned line = pixel / s.out_width, image = line / s.out_height;
        top = (line - image * s.out_height) * s.stride - s.padding;
        left = (pixel - line * s.out_width) * s.stride - s.padding;
        corner = ((image * s.height + top) * s.width + left) * s.channels;
    }

    __device__ bool inside(const Shape &s, int y, int x) const
    {
        return (unsigned(top + y) < s.height) & (unsigned(left + x) < s.width);
    }

    __device__ unsigned index(const Shape &s, unsigned y, unsigned x, unsigned channel) const
    {
        return corner + ((y * s.width + x) * s.channels + channel);
    }
};
