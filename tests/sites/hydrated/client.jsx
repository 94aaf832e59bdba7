import { hydrateRoot } from "react-dom/client";
import { App } from "./app.jsx";

const page = JSON.parse(document.getElementById("page-data").textContent);
hydrateRoot(document.getElementById("root"), <App page={page} />);
