// A blog whose pages are complete as the server sends them. Hydration only makes a button work.
import { useEffect, useState } from "react";

export function App({ page }) {
  const [isHydrated, setHydrated] = useState(false);
  const [likes, setLikes] = useState(0);
  useEffect(() => {
    setHydrated(true);
    fetch(`/views?page=${page.path}`); // The server's log then shows which pages a browser has run.
  }, []);
  return (
    <>
      <nav>
        <a href="/">Workshop Notes</a> <a href="/about/">About</a> <a href="/contact/">Contact</a>
      </nav>
      <article>
        <h1>{page.title}</h1>
        {page.paragraphs.map((paragraph) => (
          <p key={paragraph}>{paragraph}</p>
        ))}
        <ul>
          {page.links.map(({ path, title }) => (
            <li key={path}>
              <a href={path}>{title}</a>
            </li>
          ))}
        </ul>
        <button disabled={!isHydrated} onClick={() => setLikes(likes + 1)}>
          {isHydrated ? `Like (${likes})` : "Like"}
        </button>
      </article>
    </>
  );
}
