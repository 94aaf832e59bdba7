// A shop with history routes. Each route makes one request for its data, which shop.py provides.
import "@fontsource/inter/latin-400.css";
import "./style.css";
import { lazy, Suspense } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, Link, Outlet, Route, Routes, useParams } from "react-router";
import logo from "./logo.svg";
import { Cards, NotFound, Page } from "./page.jsx";

const Product = lazy(() => import("./product.jsx"));
const Stores = lazy(() => import("./stores.jsx"));

function Layout() {
  return (
    <>
      <header>
        <img src={logo} alt="" />
        <nav>
          <Link to="/">Corner Shop</Link> <Link to="/stores">Our stores</Link>
        </nav>
      </header>
      <main>
        <Suspense fallback={<p>Loading…</p>}>
          <Outlet />
        </Suspense>
      </main>
      <footer>Free delivery on every order. Returns are accepted for thirty days.</footer>
    </>
  );
}

function Home() {
  return <Page url="/api/home.json">{(home) => <Cards links={home.links} />}</Page>;
}

function Category() {
  const { slug } = useParams();
  return <Page url={`/api/categories/${slug}.json`}>{(category) => <Cards links={category.links} />}</Page>;
}

createRoot(document.getElementById("root")).render(
  <BrowserRouter>
    <Routes>
      <Route element={<Layout />}>
        <Route index element={<Home />} />
        <Route path="categories/:slug" element={<Category />} />
        <Route path="products/:slug" element={<Product />} />
        <Route path="stores" element={<Stores />} />
        <Route path="*" element={<NotFound />} />
      </Route>
    </Routes>
  </BrowserRouter>,
);
