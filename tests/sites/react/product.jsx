import { useState } from "react";
import { useParams } from "react-router";
import { Cards, Page } from "./page.jsx";

export default function Product() {
  const { slug } = useParams();
  const [count, setCount] = useState(0);
  return (
    <Page url={`/api/products/${slug}.json`}>
      {(product) => (
        <>
          <button onClick={() => setCount(count + 1)}>Add to basket ({count})</button>
          <h2>See also</h2>
          <Cards links={product.links} />
        </>
      )}
    </Page>
  );
}
