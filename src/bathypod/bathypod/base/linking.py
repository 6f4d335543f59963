"""Turns kernels into machine code in two steps, as a C compiler does with link-time optimisation.

Numba would optimise each function, give it machine code and a wrapper for Python, and then do all that again inside
each of its callers. Here a kernel is only lowered, to a `Part`. Whatever Python calls is a `LinkedProgram`, which
links its parts, and alone is optimised and given machine code.

This uses inner parts of Numba, so its version is bounded, and test_compiled.py would notice a change.
"""

import copy
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import _dynfunc, types
from numba.core import cgutils, codegen, compiler, typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment, lookup_environment
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys

from bathypod.base.kernel_cache import cached, name_of
from bathypod.base.packing import as_passed, unpack

_OPTIONS = {"nopython": True, "error_model": "numpy", "forceinline": False, "fastmath": False}
"""Numba would take any that is left out from whichever function first calls the kernel."""


class LinkedProgram(NamedTuple):
    """Machine code that is ready to run."""

    entry_point: Callable[..., Any]
    """What Python calls."""
    code: int
    """The address that a kernel calls."""
    signature: Any
    objectmode: bool = False


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A function that is compiled for each set of types that it is called with."""

    def __init__(self, function: Callable[..., Any], is_cached: bool = True, **options: bool) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options)
        self._parts: dict[tuple[Any, ...], Part] = {}
        self.is_cached = is_cached

    def __reduce__(self) -> str:
        return str(self.__qualname__)

    def compile(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        """Numba calls this when Python calls the kernel with new types."""
        if arguments not in self.overloads:
            self.add_overload(self.program(None, arguments))
        return self.overloads[arguments].entry_point

    def get_call_template(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        """Numba calls this when it meets the kernel inside another."""
        parameters, arguments = self._compiler.fold_argument_types(arguments, keywords)
        signature = self.part(arguments).signature
        return typing.make_concrete_template(self.__name__, self, [signature]), parameters, arguments, {}

    def get_overload(self, arguments: tuple[Any, ...]) -> "Part":
        return self.part(arguments)

    def part(self, arguments: tuple[Any, ...]) -> "Part":
        """Lower it for these types."""
        arguments = tuple(map(as_passed, arguments))
        if arguments not in self._parts:
            part = self._parts[arguments] = self._build(_lower, arguments)
            self.targetctx.insert_user_function(part, part.description, [part])
        return self._parts[arguments]

    def program(
        self, fixed: tuple[Any, ...] | None, rest: tuple[Any, ...], nogil: bool = False
    ) -> LinkedProgram:
        """Link and load it. It takes the address where `pack` put any `fixed` arguments, and then the `rest`."""
        with global_compiler_lock:
            rtsys.initialize(self.targetctx)
            return _load(*self._build(_link, fixed, rest, nogil))

    def _build(self, step: Callable[..., Any], *details: object) -> Any:
        machine = self.targetctx.codegen().magic_tuple(), sys.version_info[:2], numba.__version__
        options = sorted(self.targetoptions.items()), numba.config.BOUNDSCHECK
        name = name_of(self.py_func, _own_version(), machine, options, details)
        with _no_collection():
            if self.is_cached:
                return cached(name, lambda: step(self, name, *details))
            return step(self, f"{name}.{id(self)}", *details)


@cache
def _own_version() -> list[str]:
    """Name the code of this module and of `packing`, which decide the machine code too."""
    modules = sys.modules[__name__], sys.modules[unpack.__module__]
    return [
        name_of(FunctionType(compile(inspect.getsource(each), "", "exec", optimize=2), {}))
        for each in modules
    ]


@contextmanager
def _no_collection() -> Iterator[None]:
    """Pause the garbage collector, which would take a tenth of the time to search the compiler's objects."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Part:
    """A kernel's unoptimised code for one set of types. Numba takes it for a library."""

    _reload_init = ()

    def __init__(self, signature: Any, description: Any, callees: list["Part"], module: Any) -> None:
        self.signature, self.description = signature, description
        self.bitcode: dict[str, bytes] = {}
        """That of each kernel that it needs, before those that call it."""
        self.environments: dict[str, Any] = _environments(module)
        for callee in callees:
            self.bitcode |= callee.bitcode
            self.environments |= callee.environments
        self.bitcode[description.mangled_name] = module.as_bitcode()

    def _ensure_finalized(self) -> None:
        pass

    def _get_module_for_linking(self) -> Any:
        module, *callees = map(llvm.parse_bitcode, reversed(self.bitcode.values()))
        for callee in callees:
            module.link_in(callee)
        return module


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Gathers what Numba generates, and optimises none of it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def gathered(self) -> tuple[list[Part], Any]:
        """Return the parts that it calls, and its module with whatever that needs of Numba's own."""
        libraries = dict.fromkeys(self._linking_libraries)
        for library in libraries:
            if not isinstance(library, Part):
                self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        return [library for library in libraries if isinstance(library, Part)], self._final_module


class _Flags(compiler.Flags):  # type: ignore[misc]
    """Numba compares its flags at every operator that it types, and listing their defaults took a tenth of the time."""

    def values(self) -> dict[str, Any]:
        return self._values


def _lower(kernel: Kernel, name: str, arguments: tuple[Any, ...]) -> Part:
    context, flags = kernel.targetctx, _Flags()
    cpu_target.options.parse_as_flags(flags, kernel.targetoptions)
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    library = _Library(context.codegen(), name)
    result = compiler.compile_extra(
        kernel.typingctx, context, kernel.py_func, arguments, None, flags, {}, library
    )
    description, (callees, module) = result.fndesc, library.gathered()
    function = module.get_function(description.mangled_name)
    function.name = description.mangled_name = name  # Numba's own is unique only within one process.
    function.linkage, description.typemap, description.calltypes = "linkonce_odr", None, None
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, context.codegen()._pass_builder())
    return Part(result.signature, description, callees, module)


def _link(
    kernel: Kernel, name: str, fixed: tuple[Any, ...] | None, rest: tuple[Any, ...], nogil: bool
) -> tuple[Any, ...]:
    kernel.targetctx.refresh()
    part = kernel.part((*(fixed or ()), *rest))
    context = kernel.targetctx.subtarget(enable_nrt=kernel.targetoptions["_nrt"])
    entry, library = copy.copy(part.description), _Library(context.codegen(), name)
    entry.argtypes = rest if fixed is None else (types.intp, *rest)
    entry.args = [f"a{index}" for index in range(len(entry.argtypes))]
    entry.mangled_name, entry.env_name, entry.inline = f"_ZN{len(name)}{name}E", f"_ZN08NumbaEnv{name}", False
    environment = Environment.from_fndesc(entry)
    with context.push_code_library(library):
        library.add_ir_module(_entry_module(context, entry, part, fixed))
        context.create_cpython_wrapper(library, entry, environment, None, nogil)
    module = library.gathered()[1]
    environments = part.environments | _environments(module)
    module.link_in(part._get_module_for_linking())
    _optimise(module, entry, context.codegen())
    if kernel.is_cached and any("dynamic.globals" in each.name for each in module.global_variables):
        raise TypeError(f"{kernel.__name__} holds an address in this process, so it cannot be cached")
    used = {
        each.name: environments[each.name] for each in module.global_variables if each.name in environments
    }
    return context.codegen()._tm.emit_object(module), entry, environment, used


def _entry_module(context: Any, entry: Any, part: Part, fixed: tuple[Any, ...] | None) -> Any:
    """Write the function that reads any `fixed` arguments from memory, and calls the part."""
    module = context.create_module("entry")
    function = context.declare_function(module, entry)
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block())
    values = list(context.call_conv.decode_arguments(builder, entry.argtypes, function))
    kinds = part.signature.args
    if fixed is None:
        values = [context.cast(builder, *each) for each in zip(values, entry.argtypes, kinds, strict=True)]
    else:
        address = builder.inttoptr(values[0], cgutils.voidptr_t)
        values[:1] = [unpack(context, builder, kinds, address, index) for index in range(len(fixed))]
    flat = context.get_arg_packer(kinds).as_arguments(builder, values)
    builder.ret(builder.call(context.declare_function(module, part.description), [*function.args[:2], *flat]))
    return module


def _optimise(module: Any, entry: Any, generator: Any) -> None:
    for function in module.functions:
        if function.name == entry.llvm_cpython_wrapper_name:  # It is long, and mostly calls Python.
            function.add_function_attribute("noinline")
            function.add_function_attribute("optnone")
        elif not function.is_declaration and function.name != entry.mangled_name:
            function.linkage = "internal"
    for variable in module.global_variables:
        if variable.name.startswith("_ZN08NumbaEnv"):
            variable.linkage = "linkonce_odr"  # So that those which are unused go.
    passes, builder = generator._module_pass_manager()
    passes.run(module, builder)


def _environments(module: Any) -> dict[str, Any]:
    """Find the Python objects that a module's code may need, as it does to print or to return an array."""
    found = {each.name: lookup_environment(each.name) for each in module.global_variables}
    return {name: each for name, each in found.items() if each is not None and each.can_cache()}


_LOADED: list[object] = []
"""What machine code refers to, which must outlive it."""


def _load(machine_code: bytes, entry: Any, environment: Any, used: dict[str, Any]) -> LinkedProgram:
    generator = cpu_target.target_context.codegen()
    engine = generator._engine._ee
    if not engine.get_function_address(entry.mangled_name):
        engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code))
        engine.finalize_object()
    for name, each in used.items():
        generator.set_env(name, each)
    _LOADED.append((machine_code, used))
    wrapper = engine.get_function_address(entry.llvm_cpython_wrapper_name)
    entry_point = _dynfunc.make_function(entry.lookup_module(), entry.qualname, "", wrapper, environment, ())
    signature = typing.signature(entry.restype, *entry.argtypes)
    return LinkedProgram(entry_point, engine.get_function_address(entry.mangled_name), signature)
