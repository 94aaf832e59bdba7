import { useEffect, useState } from "react";
import { Link } from "react-router";

// Fetches a route's data and shows it. The element `article` appears only once the data is there.
export function Page({ url, options, select = (json) => json, children }) {
  const [state, setState] = useState({});
  useEffect(() => {
    setState({});
    fetch(url, options)
      .then((response) => response.json())
      .then((json) => setState({ page: select(json) }))
      .catch((error) => setState({ error }));
  }, [url]);
  const { page, error } = state;
  useEffect(() => {
    if (page) document.title = page.title;
  }, [page]);

  if (error) return <NotFound />;
  if (!page) return <p>Loading…</p>;
  return (
    <article>
      <h1>{page.title}</h1>
      {page.pictures.map((picture) => (
        <img key={picture} src={picture} alt="" />
      ))}
      {page.paragraphs.map((paragraph) => (
        <p key={paragraph}>{paragraph}</p>
      ))}
      {children?.(page)}
    </article>
  );
}

export function Cards({ links }) {
  return (
    <ul className="cards">
      {links.map(({ path, title }) => (
        <li key={path}>
          <Link to={path}>{title}</Link>
        </li>
      ))}
    </ul>
  );
}

export function NotFound() {
  return <h1>Page not found</h1>;
}
