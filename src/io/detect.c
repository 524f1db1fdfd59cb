/* What a file is, by its first bytes. Those that people give in the place of arrays are named. */
#include "io/format.h"

#include <string.h>

enum { START_BYTES = 512, SAFETENSORS_JSON_AT = 8 };

#define PICKLE_HINT                                                                                \
  "\n  hint: load it in Python, and save the arrays with numpy.savez or "                          \
  "safetensors.torch.save_file"

static const struct {
  const char *magic, *message;
} strangers[] = {
    {"version https://git-lfs",
     "this is a Git LFS pointer, and not the file that it points to\n"
     "  hint: run `git lfs install` and `git lfs pull`, or download the file itself"},
    {"\x80\2", "the file holds pickled objects" PICKLE_HINT},
    {"\x80\3", "the file holds pickled objects" PICKLE_HINT},
    {"\x80\4", "the file holds pickled objects" PICKLE_HINT},
    {"\x80\5", "the file holds pickled objects" PICKLE_HINT},
    {"GGUF", "this is a GGUF file\n  hint: download the model's .safetensors file"},
    {"\x89HDF", "this is an HDF5 file\n  hint: read it with h5py, and save it with numpy.savez"},
    {"\x1F\x8B", "this file is compressed by gzip\n  hint: unpack it with gunzip"},
    {"<",
     "this is a web page or XML, as a failed download leaves\n"
     "  hint: download the file itself; at Hugging Face its address has /resolve/, not /blob/"},
    {"\xFF\xFE", "this is text in UTF-16\n  hint: save arrays with numpy.save, and JSON as UTF-8"},
};

static bool starts_with(const char *start, const char *magic) {
  return strncmp(start, magic, strlen(magic)) == 0;
}

/* Text with a line whose first field is a number. */
static bool is_table(const char *start, size_t size) {
  for (size_t i = 0; i < size; i++)
    if ((unsigned char)start[i] < ' ' && !strchr("\t\r\n", start[i] ? start[i] : 1)) return false;
  for (const char *line = start; *line; line += strspn(line, "\r\n")) {
    const size_t field = strcspn(line, ",;\t\r\n");
    if (strspn(line, "0123456789+-.eE\" ") == field && strcspn(line, "0123456789") < field)
      return true;
    line += strcspn(line, "\r\n");
  }
  return false;
}

io_format io_detect_format(const io_archive *archive) {
  if (archive->input->size == 0) io_refuse(archive, NULL, BASE_INVALID, "the file is empty");
  char start[START_BYTES + 1] = {0};
  const size_t size = base_min(archive->input->size, START_BYTES);
  io_input_read(archive->input, 0, start, size);
  if (starts_with(start, io_npy_magic)) return IO_NPY;
  if (starts_with(start, "PK\3\4") || starts_with(start, "PK\5\6")) return IO_NPZ;
  if (start[SAFETENSORS_JSON_AT] == '{' && start[SAFETENSORS_JSON_AT - 1] == 0)
    return IO_SAFETENSORS;
  const char *text = start + (starts_with(start, "\xEF\xBB\xBF") ? 3 : 0);
  text += strspn(text, " \t\r\n");
  /* The zeros of a length tell the start of a truncated safetensors file from text. */
  const bool is_text = size > SAFETENSORS_JSON_AT && strlen(start) == size;
  if (is_text && *text == '{') return IO_SHARDS;
  for (int i = 0; size > SAFETENSORS_JSON_AT && i < BASE_COUNT(strangers); i++)
    if (starts_with(is_text ? text : start, strangers[i].magic))
      io_refuse(archive, NULL, BASE_UNSUPPORTED, "%s", strangers[i].message);
  if (io_has_suffix(archive->path, ".pkl") || io_has_suffix(archive->path, ".pickle"))
    io_refuse(archive, NULL, BASE_UNSUPPORTED, "the file holds pickled objects" PICKLE_HINT);
  if (io_has_suffix(archive->path, ".csv") || is_table(start, size))
    io_refuse(archive, NULL, BASE_UNSUPPORTED,
              "this is a table in text, such as CSV, which does not give its element type\n"
              "  hint: convert it with numpy.save(\"x.npy\", numpy.loadtxt(FILE, \"float32\", "
              "delimiter=\",\"))");
  io_refuse(archive, NULL, BASE_INVALID,
            "not a .npy, .npz or .safetensors file, or truncated: its magic number is wrong\n"
            "  hint: save arrays with numpy.save or numpy.savez");
}
