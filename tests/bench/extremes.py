"""Text models that are large in just one way."""

from collections.abc import Iterable

LEVEL_SIZE = 100  # operators in each level of nested subgraphs


def each(indices: int | Iterable[int], text: str, separator: str = "\n") -> str:
    """`text` for each index, with `$` standing for it and `^` for the next."""
    indices = range(indices) if isinstance(indices, int) else indices
    return separator.join(text.replace("$", str(i)).replace("^", str(i + 1)) for i in indices)


def listed(count: int, text: str) -> str:
    return each(count, text, ", ")


def reversed_chain(count: int) -> str:
    steps = each(reversed(range(count)), "%t^ = TANH(%t$)")
    return f"graph(%t0: f32[b,2]) {{ {steps} return %t{count} }}"


def many_readers(count: int) -> str:
    readers = each(count, "%y$ = ADD(%x, f32($))")
    return f"graph(%x: f32[b,2]) {{ {readers} return {listed(count, '%y$')} }}"


def many_operands(count: int) -> str:
    """Each operand has a second reader that -O1 removes, and so has the result."""
    return f"""graph({listed(count, "%x$: f32[1,2]")}) {{
        {each(count, "%a$ = TANH(%x$)")}
        %all = CONCATENATION({listed(count, "%a$")})
        {each(count, "%s$ = SHAPE(%a$) {out_type=INT32} %b$ = ADD(%all, %x$)")}
        return {listed(count, "%s$, %b$")} }}"""


def many_results(count: int) -> str:
    """Each result has a reader that is dead, and one that -O1 bypasses."""
    return f"""graph(%x: f32[1,{count}]) {{
        {listed(count, "%a$")} = SPLIT(i32(1), %x) {{num_splits={count}}}
        {each(count, "%dead$ = TANH(%a$) %b$ = ADD(%a$, f32(0))")}
        return {listed(count, "%b$")} }}"""


def many_ports(count: int) -> str:
    return f"""graph({listed(count, "%x$: f32[?]")}) {{
        {each(count, "%y$ = TANH(%x$)")} return {listed(count, "%y$")} }}
        signature all = 0({listed(count, "in$=%x$")}) -> ({listed(count, "out$=%y$")})"""


def chained_sizes(count: int) -> str:
    """Each input is one longer than the one before, which inference learns last link first."""
    links = each(reversed(range(count)), "%p$ = PAD(%x$, i32[1,2]{0,1}) %y$ = ADD_N(%p$, %x^)")
    return f"graph({listed(count + 1, '%x$: f32[?]')}) {{ {links} return %x{count} }}"


def many_branches(count: int) -> str:
    calls = each(count, "%t^ = IF(%c, %t$) {then_subgraph_index=^, else_subgraph_index=^}")
    branches = each(count, "graph(%x: f32) { %y = TANH(%x) return %y }")
    return f"graph(%c: bool[], %t0: f32[b,2]) {{ {calls} return %t{count} }} {branches}"


def many_signatures(count: int) -> str:
    graphs = each(count, "graph(%x: f32[batch]) { %y = TANH(%x) return %y }")
    return graphs + each(count, "signature s$ = $(x=%x) -> (y=%y)")


def transposes_read_twice(count: int) -> str:
    """Each also has a reader in the next step, so one change of layout leads to another."""
    steps = each(
        count,
        "%t^ = TRANSPOSE(%x$, i32[0,2,3,1]) %a$ = TANH(%t^) %x^ = ADD(%a$, %t$)",
    )
    return f"graph(%x0: f32[1,4,4,4], %t0: f32[1,4,4,4]) {{ {steps} return %x{count} }}"


def many_images(count: int) -> str:
    pools = each(
        count,
        """%t$ = TRANSPOSE(%x$, i32[0,2,3,1])
        %p$ = MAX_POOL_2D(%t$) {stride_w=1, stride_h=1, filter_width=2, filter_height=2}
        %y$ = TRANSPOSE(%p$, i32[0,3,1,2])""",
    )
    return (
        f"graph({listed(count, '%x$: f32[1,3,4,5]')}) {{ {pools} return {listed(count, '%y$')} }}"
    )


def static_signatures(count: int) -> str:
    return many_signatures(count).replace("batch", "8")


def nested_loops(depth: int) -> str:
    """The innermost body doubles a tensor, so its size varies at every level."""
    level = f"""graph(%i: i32[], %t0: f32[1,2]) {{
        {each(LEVEL_SIZE, "%t^ = TANH(%t$)")}
        %j, %y = WHILE(i32(0), %t{LEVEL_SIZE})
            {{cond_subgraph_index={depth + 1}, body_subgraph_index=^}}
        %next = ADD(%i, i32(1)) return %next, %y }}"""
    return f"""{each(depth, level)}
        graph(%i: i32, %x: f32) {{
            %next = ADD(%i, i32(1)) %y = CONCATENATION(%x, %x) return %next, %y }}
        graph(%i: i32, %x: f32) {{ %go = LESS(%i, i32(5)) return %go }}"""


def nested_branches(depth: int) -> str:
    level = f"""graph(%c: bool[], %t0: f32[b]) {{
        {each(LEVEL_SIZE, "%t^ = TANH(%t$)")}
        %y = IF(%c, %c, %t{LEVEL_SIZE}) {{then_subgraph_index=^, else_subgraph_index={depth + 1}}}
        return %y }}"""
    return each(depth, level) + each(2, "graph(%c: bool, %x: f32) { return %x }")
