"""Every public function is in the API reference, with a description."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]

SAMPLE = """/* A sample. */
namespace gpubridge
{
/* Takes <any> "#1" and `a @b`. */
GB_API void gb_first(void);
GB_API void gb_second(int a,
                      int b);

GB_API void gb_bare(void);

/* ---- A section is no description ---- */

GB_API void gb_in_section(void);

/* A class's comment is not its members'. */
class Thing
{
  public:
    void bare() const;

    /* Two sizes. */
    template <class T>
    int size() const
    {
        if (true) {
            return 1;
        }

        return 2;
    }
    int size_bytes() const;

  private:
    void hidden();
};
}
"""


def words(element, *paths):
    texts = ("".join(part.itertext()) for path in paths for part in element.findall(path))
    return " ".join(" ".join(texts).split())


def explains_itself(member):
    name, parameters = member.findtext("name"), words(member, "param/type")
    copies = re.fullmatch(rf"(const )?{re.escape(name)} &&?", parameters)
    # The last is a deduction guide.
    is_implied = re.search(
        rf"=(default|delete)$|-> {re.escape(name)}<", member.findtext("argsstring")
    )
    return name.startswith(("~", "operator")) or copies or is_implied


def generate(*options):
    """The description of each function, as pairs, and the names of the classes."""
    functions, classes = [], set()
    with tempfile.TemporaryDirectory(prefix="api reference ") as output:
        script = ROOT / "scripts/reference.py"
        subprocess.run([sys.executable, script, "--output", output, *options], check=True)
        for path in Path(output, "xml").glob("*.xml"):
            for compound in ElementTree.parse(path).iter("compounddef"):
                scope = compound.findtext("compoundname") + "::"
                classes.add(scope.split("::")[-2])
                for member in compound.iterfind(".//memberdef[@kind='function'][@prot='public']"):
                    name = (scope if "gpubridge::" in scope else "") + member.findtext("name")
                    if not explains_itself(member) and compound.get("prot") != "private":
                        text = words(member, "briefdescription", "detaileddescription")
                        functions.append((name.removeprefix("gpubridge::"), text))
    return functions, classes


class ReferenceTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.functions, cls.classes = generate()
        cls.names = {name for name, _ in cls.functions}

    def test_no_function_lacks_a_description(self):
        self.assertEqual([name for name, text in self.functions if not text], [])

    def test_no_c_function_is_missing(self):
        command = ["nm", "-D", "--defined-only", "-j", os.environ["GPUBRIDGE_LIBRARY"]]
        public = set(subprocess.check_output(command, text=True).split())
        includes = "".join(f'#include "{path}"\n' for path in ROOT.glob("include/gpubridge/*.h"))
        command = [os.environ["CC"], "-E", "-P", "-I", ROOT / "include", "-"]
        code = subprocess.check_output(command, input=includes, text=True)
        public |= set(re.findall(r"static inline [^(]*\b(gb_\w*[^\W_])\(", code))
        public |= set(re.findall(r"\b(gb_(?:cluster|worker)_\w+)\(", code))  # another library's
        self.assertLess({"gb_launch", "gb_arg_f32", "gb_cluster_connect"}, public)
        self.assertEqual(public - self.names, set())

    def test_no_cpp_class_or_function_is_missing(self):
        code = "".join(path.read_text() for path in ROOT.glob("bindings/cpp/include/**/*.hpp"))
        for hidden in (
            r"/\*.*?\*/",
            r"^namespace detail$.*?// namespace detail$",
            r"^  (private|protected):.*?^(};|  public:)",
        ):
            code = re.sub(hidden, "", code, flags=re.M | re.S)
        opening = r"^(?:template <.*> )?(?:class|struct) (?:GB_API |alignas.*\) )?(\w+)[^;\n]*\n?{"
        classes = set(re.findall(opening, code, re.M))
        self.assertIn("Buffer", classes)
        self.assertEqual(classes - self.classes, set())
        defined = re.findall(
            r"^(?: {4})?\S[^=\n(]* [*&]?(?!operator)(?<!operator )([a-z]\w*)\([^;{]*\n(?: {4})?{",
            code,
            re.M,
        )
        self.assertIn("map_read", defined)
        self.assertEqual(set(defined) - {name.split("::")[-1] for name in self.names}, set())

    def test_a_comment_reaches_just_what_it_stands_over(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "sample.hpp").write_text(SAMPLE)
            found = dict(generate("--include", folder, "--include", ROOT / "include")[0])
        shared = 'Takes <any> "#1" and a @b. This describes gb_first(), gb_second().'
        self.assertEqual((found["gb_first"], found["gb_second"]), (shared, shared))
        self.assertIn("Two sizes.", found["Thing::size_bytes"])
        for name in ("gb_bare", "gb_in_section", "Thing::bare"):
            self.assertEqual(found[name], "")
        self.assertNotIn("Thing::hidden", found)
