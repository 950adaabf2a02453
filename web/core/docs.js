// Reads the pages of the manual that the server hands out, so that their recipes are written once.

import { ApiError } from "./api.js";

/** @typedef {{text: string, language?: string}} Block a paragraph, or with a language fenced code */

/**
 * The parts of a page that each begin with a `##` heading.
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<{title: string, blocks: Block[]}[]>}
 */
export async function sectionsOf(name, signal) {
  const response = await fetch(`assets/${name}.md`, { signal }).catch(() => undefined);
  if (!response?.ok) throw new ApiError(response?.status ?? 0, `cannot load ${name}.md`);
  const [, ...sections] = (await response.text()).split(/^## /m);
  return sections.map((section) => {
    const [title] = section.split("\n", 1);
    const blocks = section.slice(title.length).matchAll(/```(\w*)\n([^]*?)```|\S(?:.|\n(?=.))*/g);
    return {
      title,
      blocks: [...blocks].map(([all, language, code]) =>
        code === undefined
          ? { text: all.replaceAll("\n", " ").replace(/\[(.*?)\]\(.*?\)/g, "$1") }
          : { text: code.trim(), language },
      ),
    };
  });
}
