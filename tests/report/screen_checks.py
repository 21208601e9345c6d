"""What a browser finds wrong with a report's layout."""

WIDTHS = (390, 768, 1280)  # a phone, a tablet and a laptop

# This reads the text of each block afresh, so it does not depend on how the page marks numbers.
BROKEN_NUMBERS = r"""() => {
    const broken = [];
    for (const block of document.querySelectorAll('td, th, p, li, dd, pre, figcaption')) {
        if (!block.checkVisibility()) continue;
        const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT), letters = [];
        while (walker.nextNode())
            for (let at = 0; at < walker.currentNode.length; at++)
                letters.push([walker.currentNode, at]);
        const middle = ([node, at]) => {
            const range = new Range();
            range.setStart(node, at);
            range.setEnd(node, at + 1);
            const box = [...range.getClientRects()].at(-1);
            return box.top + box.height / 2;
        };
        for (const found of block.textContent.matchAll(/\b\d+(\.\d+)?(e[-+]\d+)?\b( %)?/g)) {
            const ends = [found.index, found.index + found[0].length - 1];
            const [first, last] = ends.map(at => middle(letters[at]));
            if (last - first > 4) broken.push(found[0]);
        }
    }
    return broken;
}"""

# For each row, the text that can be read without moving its table.
TEXT_IN_VIEW = """box => [...box.querySelectorAll('tbody')].map(row => {
    row.scrollIntoView({block: 'center', inline: 'nearest'});
    box.scrollLeft = box.scrollWidth;
    const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT), range = new Range();
    let text = '';
    while (walker.nextNode()) {
        const holder = walker.currentNode.parentElement.closest('td');
        range.selectNode(walker.currentNode);
        const parts = [...range.getClientRects()].filter(part => part.width > 2);
        const isOnTop = (x, y) => holder.contains(document.elementFromPoint(x, y));
        const isSeen = part => [part.left + 1, part.right - 1].every(x => isOnTop(x, part.top + 5));
        if (holder && parts.length && parts.every(isSeen)) text += walker.currentNode.data;
    }
    return text;
})"""


def layout_faults(page, tables):
    """At each width, with all tables unfolded and scrolled to their end."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    faults = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((width, "the page scrolls sideways"))
        faults += [(width, "broken", number) for number in page.evaluate(BROKEN_NUMBERS)]
        for table, box in zip(tables, page.locator(".scroll").all(), strict=True):
            for row, seen in zip(table.cells[1:], box.evaluate(TEXT_IN_VIEW), strict=True):
                wanted = [*row[: table.labels], *([] if table.holds_words[-1] else row[-1:])]
                hidden = [cell for cell in wanted if cell.replace(" ", "") not in squeezed(seen)]
                faults += [(width, table.name, "hidden", cell) for cell in hidden]
    return faults


def tables_of(document):
    sections = (*document.sections, *document.appendix())
    return [table for section in sections for table in (*section.tables, *section.folded)]


def squeezed(text):
    return "".join(text.split())
