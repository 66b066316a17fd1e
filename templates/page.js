"use strict";

// The overview repeats each source's map, so that the file holds it only once.
const overview = document.querySelector("nav");
const thumbnails = new Map();
for (const map of document.querySelectorAll(".map svg")) {
  const source = map.closest(".source");
  const link = Object.assign(document.createElement("a"), { href: "#" + source.id });
  link.append(map.cloneNode(true), source.id.replace("source-", ""));
  overview.append(link);
  thumbnails.set(source, link);
}

const command = document.getElementById("command");
const copy = document.getElementById("copy");

// The file names were quoted when the page was made. Only numbers are added here.
function update() {
  const ticked = [...document.querySelectorAll("input:checked")].map((box) => box.value);
  command.textContent = ticked.length
    ? [command.dataset.before, "--remove", ticked.join(","), command.dataset.after].join(" ")
    : "Tick the sources to remove, and the command appears here.";
  copy.disabled = !ticked.length;
  copy.textContent = "Copy";
  thumbnails.forEach((link, source) => link.classList.toggle("ticked", source.querySelector("input").checked));
}

if (command) {
  update();
  addEventListener("pageshow", update);
  addEventListener("change", update);
  copy.addEventListener("click", async () => {
    getSelection().selectAllChildren(command);
    await navigator.clipboard.writeText(command.textContent);
    copy.textContent = "Copied";
  });
}
