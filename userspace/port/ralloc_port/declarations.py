# SPDX-License-Identifier: MIT
"""C declarations and types, parsed without the kernel's headers."""

import re
from dataclasses import dataclass, field, replace

from .source import (
    Item,
    Items,
    Token,
    get_contents,
    get_text,
    get_token,
    is_identifier,
    split_items,
)

QUALIFIER = re.compile(
    r"const|volatile|static|extern|typedef|register|restrict|(__)?(always_|no)?inline(__)?"
    r"|noinline_\w+|notrace|asmlinkage|_{3,}\w+|__(attribute__|user|rcu|iomem|percpu|force|free"
    r"|must_check|must_hold|acquires|releases|maybe_unused|always_unused|used|cold|weak|packed"
    r"|aligned|printf|malloc|read_mostly|ro_after_init|counted_by\w*|nonstring|cleanup|ref"
    r"|(net_)?(init|exit)(data|const)?|cacheline_aligned\w*|randomize_layout|guarded_by)"
)
BASIC_TYPE = re.compile(r"void|char|short|int|long|signed|unsigned|float|double")
NARROW_TYPE = re.compile(r"char|short|int|bool|enum.*|_*([us]|[lb]e)(8|16|32)|(s?size|gfp|loff)_t")
INFERRED_TYPES = ("typeof", "__typeof__", "__typeof", "typeof_unqual", "auto", "__auto_type")


@dataclass(frozen=True)
class Type:
    """`base` with `depth` levels of pointers, or an array of that. `tag` names a structure."""

    base: str = ""
    depth: int = 0
    is_array: bool = False
    tag: Token | None = None

    def holds_pointers(self) -> bool:
        return self.depth > 0 or not NARROW_TYPE.fullmatch(self.base)

    def is_structure(self, depth: int = 0) -> bool:
        return self.depth == depth and self.base.startswith(("struct ", "union "))

    def get_target(self) -> "Type":
        if self.is_array:
            return replace(self, is_array=False)
        return replace(self, depth=self.depth - 1) if self.depth else Type()

    def get_pointer(self) -> "Type":
        return Type(self.base, self.depth + 1) if self.base else Type()


@dataclass
class Declarator:
    """`parameters` is set for a function, whose `type` is its return type."""

    name: Token | None
    type: Type
    parameters: Items | None = None
    initializer: Items = ()
    cleanup: Items = ()


@dataclass
class Member:
    """Members of a union have the same `storage`. `is_first` means at offset zero."""

    type: Type
    storage: str
    is_first: bool
    is_in_union: bool = False


@dataclass
class TypeTable:
    """The structures and typedefs that the module defines."""

    structures: dict[str, dict[str, Member]] = field(default_factory=dict)
    typedefs: dict[str, Type] = field(default_factory=dict)

    def get_leading_types(self, base: str) -> set[str]:
        """Return `base` and each structure that is known to be at its offset zero."""
        found, queue = {base}, [base]
        for outer in queue:
            for member in self.structures.get(outer, {}).values():
                if member.is_first and member.type.is_structure() and member.type.base not in found:
                    found.add(member.type.base)
                    queue.append(member.type.base)
        return found

    def may_alias(self, allocated: str, pointed_to: str) -> bool:
        """Whether a pointer to the structure `pointed_to` can point to a whole `allocated`."""
        leading = self.get_leading_types(allocated)
        if pointed_to in self.structures:
            return pointed_to in leading or allocated in self.get_leading_types(pointed_to)
        # The layout of a kernel structure is unknown.
        return not leading <= self.structures.keys()

    def parse_declaration(self, items: Items, is_abstract: bool = False) -> list[Declarator] | None:
        """Return None if `items` is not a declaration. `is_abstract` lets a name be missing."""
        parsed = self.parse_specifiers(items, is_abstract)
        if not parsed:
            return None
        base, rest = parsed
        declarators = [parse_declarator(base, part) for part in split_items(rest, ",") or [()]]
        if any(item.text == "typedef" for item in items):
            self.typedefs |= {each.name.text: each.type for each in declarators if each.name}
            return []
        return declarators

    def parse_type_name(self, items: Items) -> Type | None:
        """Parse the type of a cast, if `items` certainly is one."""
        ends_in_pointer = bool(items) and items[-1].text == "*"
        parsed = self.parse_specifiers(items, ends_in_pointer)
        if not parsed:
            return None
        declarator = parse_declarator(*parsed)
        return None if declarator.name else declarator.type

    def parse_specifiers(self, items: Items, is_abstract: bool) -> tuple[Type, Items] | None:
        index = skip_qualifiers(items, 0)
        text = get_text(items, index)
        if text in ("struct", "union", "enum"):
            return self.parse_structure(items, index)
        if text in INFERRED_TYPES:
            return Type(), items[index + 1 + (get_text(items, index + 1) == "(") :]
        if BASIC_TYPE.fullmatch(text):
            words = []
            while BASIC_TYPE.fullmatch(get_text(items, index)):
                words.append(items[index].text)
                index = skip_qualifiers(items, index + 1)
            return Type(next((word for word in words if word in ("long", "void")), "int")), items[
                index:
            ]
        rest = items[index + 1 :]
        if is_identifier(text) and (is_abstract or self.is_type(text) or is_declarator(rest)):
            return self.typedefs.get(text, Type(text)), rest
        return None

    def is_type(self, text: str) -> bool:
        return text in self.typedefs or bool(re.fullmatch(r"_*[us](8|16|32|64)|\w{3,}_t", text))

    def parse_structure(self, items: Items, index: int) -> tuple[Type, Items]:
        keyword = get_token(items[index])
        index = skip_qualifiers(items, index + 1)
        tag = None
        if is_identifier(get_text(items, index)):
            tag = get_token(items[index])
            index += 1
        base = f"{keyword.text} {tag.text if tag else (keyword.path, keyword.offset)}"
        if get_text(items, index) == "{":
            if keyword.text != "enum":
                self.define_structure(base, get_contents(items[index]))
            index += 1
        return Type(base, tag=tag), items[index:]

    def define_structure(self, base: str, body: Items) -> None:
        members = self.structures.setdefault(base, {})
        is_union = base.startswith("union")
        is_first = True
        for part in split_items(body, ";"):
            for declarator in self.parse_declaration(part) or []:
                if declarator.name:
                    name = declarator.name.text
                    added = {name: Member(declarator.type, f"{base}.{name}", True)}
                else:
                    added = self.structures.get(declarator.type.base, {})
                for name, member in list(added.items()):
                    members[name] = Member(
                        member.type,
                        base if is_union else member.storage,
                        is_first and member.is_first,
                        is_union or member.is_in_union,
                    )
                is_first = is_union


def skip_qualifiers(items: Items, index: int) -> int:
    while QUALIFIER.fullmatch(get_text(items, index)):
        takes_arguments = items[index].text.startswith("__") and is_argument_list(items, index + 1)
        index += 1 + takes_arguments
    return index


def is_argument_list(items: Items, index: int) -> bool:
    """Whether items[index] is in parentheses, and not the (*name) of a function pointer."""
    return get_text(items, index) == "(" and get_text(get_contents(items[index]), 0) != "*"


def is_declarator(items: Items) -> bool:
    """Whether `items` after an identifier makes that identifier a type."""
    index = skip_qualifiers(items, 0)
    while get_text(items, index) == "*":
        index = skip_qualifiers(items, index + 1)
    if get_text(items, index) == "(":
        return not is_argument_list(items, index) and get_text(items, index + 1) == "("
    return is_identifier(get_text(items, index))


def parse_declarator(base: Type, items: Items) -> Declarator:
    declarator = Declarator(None, base)
    index = 0
    while index < len(items):
        item: Item = items[index]
        if item.text in ("=", ":"):
            declarator.initializer = items[index + 1 :] if item.text == "=" else ()
            break
        if item.text in ("__free", "__cleanup") and index + 1 < len(items):
            declarator.cleanup = get_contents(items[index + 1])
        if (end := skip_qualifiers(items, index)) > index:
            # One qualifier at a time, so that none hides a __free() after it.
            index = min(end, index + 1 + is_argument_list(items, index + 1))
            continue
        if item.text == "*":
            declarator.type = replace(declarator.type, depth=declarator.type.depth + 1)
        elif item.text == "[":
            declarator.type = replace(declarator.type, is_array=True)
        elif item.text == "(" and not declarator.name:
            # The function pointer's own types stay, so they are not recorded.
            inner = parse_declarator(Type("function"), get_contents(item))
            declarator.name, declarator.type = inner.name, inner.type
            index += get_text(items, index + 1) == "("
        elif item.text == "(":
            declarator.parameters = get_contents(item)
        elif is_identifier(item.text):
            if declarator.parameters is not None:
                break
            if not declarator.name or (
                is_argument_list(items, index + 1) and item.text[:2] != "__"
            ):
                declarator.name = get_token(item)
            else:
                index += is_argument_list(items, index + 1)
        index += 1
    return declarator
