import { Page } from "./page.jsx";

const QUERY = {
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify({ query: "{ stores { title pictures paragraphs } }" }),
};

export default function Stores() {
  return <Page url="/graphql" options={QUERY} select={(json) => json.data.stores} />;
}
