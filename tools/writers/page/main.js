// Starts the page, and after each change of the view redraws the parts that depend on it.
import { showLink } from "./chain.js";
import { setUpControls, showControls } from "./controls.js";
import { listFaults, showFault } from "./fault.js";
import { Flame } from "./flame.js";
import { fillHeader, showSummary } from "./header.js";
import { profile } from "./profile.js";
import { runSearch } from "./search.js";
import { showTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { buildTree } from "./tree.js";
import { followView, view } from "./view.js";

function main() {
  let tree = buildTree({ ...view, to: view.from });
  let search = runSearch(view);
  const flame = new Flame(tree);
  const timeline = new Timeline();
  fillHeader();
  listFaults();
  setUpControls(flame);
  followView((changed) => {
    const newRows = changed("fault", "like", "open", "event");
    const newTree = changed("fault", "from", "to", "thread", "like", "state", "event", "group");
    const newSearch = changed("search", "regex", "func");
    const newGraph = newTree || newSearch || changed("under", "path");
    showControls();
    if (changed("fault", "event")) showSummary();
    if (changed("fault")) showFault();
    if (changed("fault", "link") && profile.faults.length) showLink(profile.faults[view.fault]);
    if (newTree) tree = buildTree(view);
    if (newSearch) search = runSearch(view);
    if (newRows) timeline.makeRows();
    if (newRows || newSearch || changed("left", "right")) timeline.paint(search.paths);
    timeline.showChoice();
    if (newGraph) flame.show(tree, search);
    if (newGraph || changed("sort")) showTable(flame, search);
  });
  window.addEventListener("resize", () => {
    timeline.paint(search.paths);
    flame.draw();
  });
}

main();
