// The blog's pages, and the function that renders one of them at build time.
import { readFileSync } from "node:fs";
import { renderToString } from "react-dom/server";
import { App } from "./app.jsx";

const WORDS = readFileSync("words.txt", "utf8").trim().split(/\s+/);

// This is the Park-Miller generator. Math.random takes no seed, and every build must give the same text.
let state = 1;
function word() {
  state = (state * 48271) % 2147483647;
  return WORDS[state % WORDS.length];
}

const several = (count, make) => Array.from({ length: count }, (_, number) => make(number));
const phrase = (words) => several(words, word).join(" ").replace(/^./, (letter) => letter.toUpperCase());
const paragraph = () => several(5, () => `${phrase(14)}.`).join(" ");
const linksTo = (targets) => targets.map(({ path, title }) => ({ path, title }));

function page(folder, paragraphs) {
  const title = phrase(4);
  return { path: `/${folder}/${title.toLowerCase().replaceAll(" ", "-")}/`, title, paragraphs, links: [] };
}

const posts = several(20, (number) => page("posts", several(5 + (number % 6), paragraph)));
posts.forEach((post, number) => (post.links = linksTo([1, 2, 3].map((step) => posts[(number + step) % posts.length]))));
const notes = several(8, () => page("notes", [`${phrase(20)}.`]));

export const pages = [
  { path: "/", title: "Workshop Notes", paragraphs: [paragraph()], links: linksTo([...posts, ...notes]) },
  { path: "/about/", title: "About", paragraphs: [paragraph()], links: [] },
  { path: "/contact/", title: "Contact", paragraphs: ["Visit the workshop on any weekday."], links: [] },
  ...posts,
  ...notes,
];

export function render(template, page) {
  return template
    .replace("<!--title-->", page.title)
    .replace("<!--page-->", renderToString(<App page={page} />))
    .replace("<!--data-->", JSON.stringify(page));
}
