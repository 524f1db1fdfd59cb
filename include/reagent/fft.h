/* Discrete Fourier transforms of any length. f32 and 16-bit floats give c64, and f64 and
 * integers give c128. */
#ifndef REAGENT_FFT_H
#define REAGENT_FFT_H

#include "core.h"

/* The length of the transform on each of its axes. The input is cut, or padded with zeros. */
#define RG_LENGTH(...) RG_DIMS_TAG_("RG_LENGTH", __VA_ARGS__)

/* Which direction divides by the length: "backward" (the default) or "forward". With "ortho"
 * both divide by its root. */
#define RG_NORM(norm) RG_TAG_("RG_NORM", norm)

/* Along one axis, by default the last. Tags: RG_AXIS, RG_LENGTH, RG_NORM. */

/* The transform. */
RG_API rg_array rg_fft(rg_arg x, int count, const rg_arg *tags);
#define rg_fft(...) RG_CALL_TAGS_(rg_fft, (RG_A_), __VA_ARGS__)

/* The inverse transform. */
RG_API rg_array rg_ifft(rg_arg x, int count, const rg_arg *tags);
#define rg_ifft(...) RG_CALL_TAGS_(rg_ifft, (RG_A_), __VA_ARGS__)

/* The first n / 2 + 1 terms of the transform of n real numbers. */
RG_API rg_array rg_rfft(rg_arg x, int count, const rg_arg *tags);
#define rg_rfft(...) RG_CALL_TAGS_(rg_rfft, (RG_A_), __VA_ARGS__)

/* The inverse of rg_rfft. From m terms it makes 2 (m - 1) numbers, unless RG_LENGTH is given. */
RG_API rg_array rg_irfft(rg_arg x, int count, const rg_arg *tags);
#define rg_irfft(...) RG_CALL_TAGS_(rg_irfft, (RG_A_), __VA_ARGS__)

/* The real transform of a Hermitian signal, given its first half. The length is as for rg_irfft. */
RG_API rg_array rg_hfft(rg_arg x, int count, const rg_arg *tags);
#define rg_hfft(...) RG_CALL_TAGS_(rg_hfft, (RG_A_), __VA_ARGS__)

/* The inverse of rg_hfft. */
RG_API rg_array rg_ihfft(rg_arg x, int count, const rg_arg *tags);
#define rg_ihfft(...) RG_CALL_TAGS_(rg_ihfft, (RG_A_), __VA_ARGS__)

/* Along several axes. Tags: RG_AXES, RG_LENGTH, RG_NORM. */

/* The transform over the last two axes. */
RG_API rg_array rg_fft2(rg_arg x, int count, const rg_arg *tags);
#define rg_fft2(...) RG_CALL_TAGS_(rg_fft2, (RG_A_), __VA_ARGS__)

/* The inverse of rg_fft2. */
RG_API rg_array rg_ifft2(rg_arg x, int count, const rg_arg *tags);
#define rg_ifft2(...) RG_CALL_TAGS_(rg_ifft2, (RG_A_), __VA_ARGS__)

/* The transform of real numbers over the last two axes, with the last one halved. */
RG_API rg_array rg_rfft2(rg_arg x, int count, const rg_arg *tags);
#define rg_rfft2(...) RG_CALL_TAGS_(rg_rfft2, (RG_A_), __VA_ARGS__)

/* The inverse of rg_rfft2. */
RG_API rg_array rg_irfft2(rg_arg x, int count, const rg_arg *tags);
#define rg_irfft2(...) RG_CALL_TAGS_(rg_irfft2, (RG_A_), __VA_ARGS__)

/* The transform over all axes, or over as many of the last as RG_LENGTH has. */
RG_API rg_array rg_fftn(rg_arg x, int count, const rg_arg *tags);
#define rg_fftn(...) RG_CALL_TAGS_(rg_fftn, (RG_A_), __VA_ARGS__)

/* The inverse of rg_fftn. */
RG_API rg_array rg_ifftn(rg_arg x, int count, const rg_arg *tags);
#define rg_ifftn(...) RG_CALL_TAGS_(rg_ifftn, (RG_A_), __VA_ARGS__)

/* The transform of real numbers over the same axes, with the last one halved. */
RG_API rg_array rg_rfftn(rg_arg x, int count, const rg_arg *tags);
#define rg_rfftn(...) RG_CALL_TAGS_(rg_rfftn, (RG_A_), __VA_ARGS__)

/* The inverse of rg_rfftn. */
RG_API rg_array rg_irfftn(rg_arg x, int count, const rg_arg *tags);
#define rg_irfftn(...) RG_CALL_TAGS_(rg_irfftn, (RG_A_), __VA_ARGS__)

/* Frequencies */

/* The frequency of each term of rg_fft, for samples that are RG_STEP, or 1, apart. Tags:
 * RG_STEP. */
RG_API rg_array rg_fftfreq(rg_dtype dtype, int64_t size, int count, const rg_arg *tags);
#define rg_fftfreq(...) RG_CALL_TAGS_(rg_fftfreq, (RG_P_, RG_P_), __VA_ARGS__)

/* The same for rg_rfft. Tags: RG_STEP. */
RG_API rg_array rg_rfftfreq(rg_dtype dtype, int64_t size, int count, const rg_arg *tags);
#define rg_rfftfreq(...) RG_CALL_TAGS_(rg_rfftfreq, (RG_P_, RG_P_), __VA_ARGS__)

/* Moves frequency 0 to the middle of the given axes, or of all. Tags: RG_AXIS, RG_AXES. */
RG_API rg_array rg_fftshift(rg_arg x, int count, const rg_arg *tags);
#define rg_fftshift(...) RG_CALL_TAGS_(rg_fftshift, (RG_A_), __VA_ARGS__)

/* The inverse of rg_fftshift. Tags: RG_AXIS, RG_AXES. */
RG_API rg_array rg_ifftshift(rg_arg x, int count, const rg_arg *tags);
#define rg_ifftshift(...) RG_CALL_TAGS_(rg_ifftshift, (RG_A_), __VA_ARGS__)

#endif
